import click

from benchmarks import (
    cluster,
    command,
    gpu,
    losses,
    nystrom,
    playground,
    product,
    ridge,
    space,
    spectra,
    start,
    tenfold,
    tuning,
    vecchia,
    wide,
)

SUITES = {
    "wide": wide.run,
    "tenfold": tenfold.run,
    "product": product.run,
    "narrow": product.narrow,
    "fit": ridge.fits,
    "small": ridge.small,
    "large": ridge.large,
    "predict": ridge.predictions,
    "start": start.run,
    "derivatives": space.derivatives,
    "functions": space.functions,
    "tables": tuning.tables,
    "tuning": tuning.tuning,
    "path": tuning.path,
    "svm": losses.machines,
    "logistic": losses.logistic,
    "mnist": losses.mnist,
    "classifier": losses.classifier,
    "flights": nystrom.flights,
    "millions": nystrom.millions,
    "heaton": vecchia.heaton,
    "places": vecchia.places,
    "workers": cluster.workers,
    "gpu": gpu.run,
    "pca": spectra.pca,
    "large-pca": spectra.large_pca,
    "tangent": spectra.tangent,
    "features": spectra.features,
    "learning": spectra.learning,
    "playground": playground.run,
    "command": command.run,
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False),
    help="A folder of NAME.npz files with arrays X and y. By default the sets are generated.",
)
def main(suites, data):
    """Time representer beside its peers, and print Markdown. By default all suites run."""
    print(f"Data: {'real' if data else 'generated, in the shapes of the named sets'}.")
    for name in suites or SUITES:
        SUITES[name](data)


main()
