"""The plugins rest on Dask's internals, which any release may change."""

from shoal.errors import ShoalError

# The `dask` extra in pyproject.toml names the same release.
TESTED = "2026.11"
_ADVICE = "install shoal-shuffle[dask] on the client, the scheduler and the workers"


def check_versions() -> None:
    try:
        import dask
        import distributed
    except ImportError as error:
        raise ShoalError("UNSUPPORTED", f"shoal.dask needs {error.name}: {_ADVICE}") from error
    for package in (dask, distributed):
        if not package.__version__.startswith(f"{TESTED}."):
            found = f"{package.__name__} {package.__version__}"
            raise ShoalError("UNSUPPORTED", f"Shoal is tested with Dask {TESTED}, not {found}: {_ADVICE}")
