"""An audit trail and a ledger of spending that outlast runs; and how long each job was meant to wait.

`migrate` fills the first two afterwards, from the runs that are stored.
"""

import time

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column(
            "id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("at", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("actor", "via", "account")),
        *(sa.Column(name, sa.Text()) for name in ("repository", "change", "run", "state")),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
    )
    op.create_index("audit_by_run", "audit", ["run"])
    op.create_table(
        "spending",
        sa.Column("day", sa.Integer(), primary_key=True),
        sa.Column("run", sa.Text(), primary_key=True),
        sa.Column("repository", sa.Text(), nullable=False),
        sa.Column("usd", sa.Double(), nullable=False),
        sa.Column("unpriced_tokens", sa.BigInteger(), nullable=False),
    )
    for name in ("wait_seconds", "lease_seconds"):
        op.add_column("jobs", sa.Column(name, sa.Double(), nullable=False, server_default="0"))
    for length, end in (("wait_seconds", "due_at"), ("lease_seconds", "lease_until")):
        filling = sa.text(f"UPDATE jobs SET {length} = {end} - :now WHERE {end} > :now")
        op.execute(filling.bindparams(now=time.time()))
    op.drop_index("runs_by_spending", "runs")
    op.add_column("summaries", sa.Column("priced_usd", sa.Double(), nullable=False, server_default="0"))
    op.drop_index("summaries_for_figures", "summaries")
    figures = ["concluded", "verdict", "state", "wait_ms", "cause", "cost_usd", "tokens", "priced_usd"]
    op.create_index("summaries_for_figures", "summaries", ["audience", "day", "model", *figures])
