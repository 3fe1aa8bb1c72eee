"""Programs that run inside a sandbox, on whichever Python 3 it has. They import nothing of ours."""
