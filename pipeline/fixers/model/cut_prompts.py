"""Some servers cut a prompt that does not fit, and answer as if they had read it all."""

from dataclasses import dataclass

from pipeline.fixers.model.local_servers import ServerFacts

USUAL_BYTES_PER_TOKEN = 4
MOST_BYTES_PER_TOKEN = 7
SMALLEST_WINDOW = 512


@dataclass(frozen=True)
class PromptSize:
    sent: int
    """Bytes of text."""
    read: int
    """Tokens, as the server counted them. 0 if it did not."""


def window_that_cut(now: PromptSize, before: PromptSize | None, server: ServerFacts) -> int | None:
    """The context's size, or a guess at it, if the server read only part of the prompt."""
    if not now.read:
        return None
    likely = now.sent // USUAL_BYTES_PER_TOKEN
    if not server.cuts_prompts:
        # A count may be made up, so only one that fills a usual size of context to the brim tells.
        window = now.read + now.read % 2
        usual = window >= SMALLEST_WINDOW and window.bit_count() == 1
        return window if usual and likely > window * 1.1 else None
    if server.window and now.read >= server.window - 1:
        return server.window
    if server.window and likely < server.window // 2:
        return None
    # Ollama first drops whole messages, the assignment before any other, and counts what is left.
    shrank = before is not None and now.sent > before.sent and now.read < before.read
    if shrank or now.read < now.sent // MOST_BYTES_PER_TOKEN:
        return server.window or max(now.read, before.read if before else 0, SMALLEST_WINDOW)
    return None
