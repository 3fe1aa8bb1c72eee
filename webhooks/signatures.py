"""Whether a webhook's sender knows its secret. All that the headers can settle is settled before the body."""

import hmac
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import SecretStr
from starlette.exceptions import HTTPException

from pipeline.telemetry.tally import tally

log = logging.getLogger(__name__)

OUTCOMES = ("signed", "previous_secret", "wrong_secret", "unsigned", "off")

BodyCheck = Callable[[bytes], None]
"""Raises unless the body is the one that was signed."""

_SIGNATURE = re.compile("sha256=[0-9a-f]{64}")


@dataclass(frozen=True)
class WebhookSecret:
    source: str
    key: str
    """Its name in the source's table of the settings."""
    current: SecretStr | None
    previous: SecretStr | None

    @property
    def setting(self) -> str:
        return f"`{self.source}.{self.key}`"

    def expect_signature(self, signature: str | None) -> BodyCheck:
        offered = signature if signature and _SIGNATURE.fullmatch(signature) else None
        if not self.current:
            off = f"This webhook is off; set {self.setting} to turn it on."
            raise self._refusal("off" if offered else "unsigned", off)
        if offered is None:
            raise self._refusal(
                "unsigned",
                f"The signature is missing or malformed; sign the raw body with {self.setting}, "
                "as sha256= and 64 hex digits in lower case.",
            )
        digest = bytes.fromhex(offered.removeprefix("sha256="))
        wrong = f"The signature does not match; sign the raw body with {self.setting}."
        return lambda body: self._require(digest, lambda secret: hmac.digest(secret, body, "sha256"), wrong)

    def expect_itself(self, offered: bytes) -> BodyCheck:
        """For a sender that cannot sign, and sends the secret."""
        wrong = f"The secret does not match; send {self.setting} as X-Fixbox-Secret."
        if not offered:
            raise self._refusal("unsigned", wrong)
        self._require(offered, lambda secret: secret, wrong)
        return lambda _body: None

    def _require(self, offered: bytes, expected: Callable[[bytes], bytes], wrong: str) -> None:
        for outcome, secret in (("signed", self.current), ("previous_secret", self.previous)):
            if secret and hmac.compare_digest(offered, expected(secret.get_secret_value().encode())):
                tally.count("webhook", self.source, outcome)
                return
        raise self._refusal("wrong_secret", wrong)

    def _refusal(self, outcome: str, message: str) -> HTTPException:
        if tally.count("webhook", self.source, outcome):
            log.warning(
                "A request to /webhooks/%s was refused (said once a minute): %s", self.source, message
            )
        return HTTPException(401, message)
