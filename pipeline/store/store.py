"""The database, by subject."""

from pipeline.config.settings import Settings
from pipeline.store.audit import AuditTrail
from pipeline.store.checks import RepositoryChecks
from pipeline.store.deliveries import Deliveries
from pipeline.store.editing import Editor
from pipeline.store.facts import Facts
from pipeline.store.jobs import Jobs
from pipeline.store.location import open_database, point_to_misplaced_file
from pipeline.store.migrations import migrate
from pipeline.store.reading import Changes, Runs
from pipeline.store.spending import Ledger


class Store:
    def __init__(self, settings: Settings) -> None:
        if not settings.database_url:
            point_to_misplaced_file(settings.home)
        self.database = open_database(settings)
        migrate(self.database, settings.home)
        self.jobs = Jobs(self.database)
        self.deliveries = Deliveries(self.database)
        self.changes = Changes(self.database)
        self.runs = Runs(self.database)
        self.facts = Facts(self.database)
        self.checks = RepositoryChecks(self.facts, self.jobs)
        self.audit = AuditTrail(self.database)
        self.ledger = Ledger(self.database)
        editor = Editor(self.database, self.jobs, self.ledger)
        self.edit = editor.edit
        self.open_change = editor.open
