"""A narrow row for each run, to list, search and count by; and what each delivery was about.

The rows are derived from the records, so `migrate` fills them afterwards with today's code.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "summaries",
        sa.Column("created_at", sa.Double(), primary_key=True),
        sa.Column("run", sa.Text(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("audience", sa.Text(), nullable=False),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("cause", sa.Text()),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("concluded", sa.Boolean(), nullable=False),
        sa.Column("wait_ms", sa.BigInteger()),
        sa.Column("cost_usd", sa.Double()),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("summaries_by_run", "summaries", ["run"], unique=True)
    op.create_index("summaries_by_state", "summaries", ["state", "created_at"])
    figures = ["concluded", "verdict", "state", "wait_ms", "cause", "cost_usd", "tokens"]
    op.create_index("summaries_for_figures", "summaries", ["audience", "day", "model", *figures])
    op.drop_index("runs_for_overview", "runs")
    op.drop_index("runs_by_verdict", "runs")
    op.add_column("deliveries", sa.Column("about", sa.Text()))
    op.add_column("deliveries", sa.Column("words", sa.Text()))
    op.execute(
        "UPDATE deliveries SET words = ' ' || lower(id || ' ' || event || ' ' || coalesce(repository, '') "
        "|| ' ' || replace(replace(coalesce(reason, ''), '`', ''), '''', '')) || ' '"
    )
