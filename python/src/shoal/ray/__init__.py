"""Sends Ray Data's shuffles through Shoal. docs/ray.md is its manual."""

from shoal.application import Application, connect
from shoal.errors import ShoalError
from shoal.settings.sources import Config

__all__ = ["disable", "enable"]

# The operators here extend Ray's private ones, which change from release to release.
_TESTED_RELEASE = "2.61"


def enable(
    master: str | None = None,
    *,
    name: str | None = None,
    token: str | None = None,
    config: Config | None = None,
) -> Application:
    """Datasets that are created from now on shuffle through Shoal. It takes `shoal.connect`'s arguments."""
    _check_release()
    import ray.data

    from shoal.ray.planning import switch_on

    origin = {"engine": f"Ray {ray.__version__}"}
    # Asking for the job would otherwise start Ray, and spoil the caller's own ray.init().
    if ray.is_initialized():
        origin["id"] = ray.get_runtime_context().get_job_id()
    application = connect(master, name=name, token=token, origin=origin, config=config)
    switch_on(ray.data.DataContext.get_current(), application)
    return application


def disable() -> None:
    """Datasets that are created from now on shuffle as before. Those that exist keep using Shoal."""
    _check_release()
    import ray.data

    from shoal.ray.planning import switch_off

    switch_off(ray.data.DataContext.get_current())


def _check_release() -> None:
    advice = f"pip install 'ray[data]=={_TESTED_RELEASE}.*'"
    try:
        import ray
    except ModuleNotFoundError as error:
        raise ShoalError("UNSUPPORTED", f"shoal.ray needs Ray ({error}): {advice}") from error
    if not ray.__version__.startswith(f"{_TESTED_RELEASE}."):
        what = f"shoal.ray is tested with Ray {_TESTED_RELEASE} only, and this is Ray {ray.__version__}"
        raise ShoalError("UNSUPPORTED", f"{what}: {advice}")
