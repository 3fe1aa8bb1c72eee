"""The database, by subject."""

from pipeline.config.settings import Settings
from pipeline.store.checks import RepositoryChecks
from pipeline.store.database import Database
from pipeline.store.deliveries import Deliveries
from pipeline.store.editing import Editor
from pipeline.store.facts import Facts
from pipeline.store.jobs import Jobs
from pipeline.store.migrations import migrate
from pipeline.store.reading import Changes, Runs


class Store:
    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.database_url or f"sqlite:///{settings.home / 'fixbox.db'}")
        migrate(self.database, settings.home)
        self.jobs = Jobs(self.database)
        self.deliveries = Deliveries(self.database)
        self.changes = Changes(self.database)
        self.runs = Runs(self.database)
        self.facts = Facts(self.database)
        self.checks = RepositoryChecks(self.facts, self.jobs)
        editor = Editor(self.database, self.jobs)
        self.edit = editor.edit
        self.open_change = editor.open
