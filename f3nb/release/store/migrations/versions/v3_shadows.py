"""Shadow releases. It adds no table, since the roles that may use the others would have no right to a new one."""

from alembic import op
from sqlalchemy import text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    # An older worker stops at the new version. The check holds for any other writer too.
    op.execute(
        "ALTER TABLE f3nb_releases ADD COLUMN shadow BOOLEAN "
        "CONSTRAINT f3nb_shadow_needs_newer_f3nb CHECK (NOT (shadow AND state = 'live'))"
    )
    where = text("state IN ('shadow', 'queued', 'validating') AND checks IS NOT NULL")
    op.create_index(
        "f3nb_one_shadow", "f3nb_releases", ["feature"], unique=True, sqlite_where=where, postgresql_where=where
    )
