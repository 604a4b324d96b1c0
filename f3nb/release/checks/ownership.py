"""Whether a change takes a feature from its owner. It catches mistakes, such as two teams choosing one name."""

from __future__ import annotations

import json

from f3nb.errors import brief
from f3nb.release.records import Check
from f3nb.release.settings import Settings, enforced


def owner_in(config_json: str) -> str:
    """Also of a config that this f3nb cannot load, since a release may be there to replace just that."""
    try:
        return str(json.loads(config_json).get("owner", ""))
    except (AttributeError, ValueError):
        return ""


def ownership_checks(live_owner: str, new_owner: str, author: str, settings: Settings | None = None) -> list[Check]:
    """The one check, or none if the live version has no owner or nothing is live."""
    if not live_owner:
        return []
    owner, named = brief(live_owner), brief(new_owner) if new_owner else "no owner"
    if new_owner == live_owner:
        return [Check("ownership", "pass", f"It stays with {owner}.")]
    if author == live_owner:
        return [Check("ownership", "pass", f"Its owner, {owner}, hands it over to {named}.")]
    message = (
        f"The live version belongs to {owner}, but this one names {named}. Give yours another name, or keep {owner} "
        f"as its owner if they agree to the change. To hand it over, they submit it with {owner} as $F3NB_AUTHOR."
    )
    return [enforced(Check("ownership", "warn", message), settings or Settings())]
