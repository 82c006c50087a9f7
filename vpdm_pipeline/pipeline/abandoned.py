"""MLflow runs whose training was killed, and so could not end them."""

from .home import Home


def close_abandoned_trainings(home: Home) -> None:
    for owner in home.dead_owners("training"):
        from ..registry.tracking import Tracking

        Tracking(home).close_abandoned(owner)
        home.forget_owner(owner)
