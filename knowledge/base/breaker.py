"""A circuit breaker: leave a failing server alone for a while, so that not every caller waits for it."""

import threading
import time


class Breaker:
    def __init__(self, max_failures: int = 1) -> None:
        self.failures = 0  # In a row.
        self._max_failures, self._cooldown_s, self._retry_at = max_failures, 0.0, 0.0
        self._lock = threading.Lock()

    def allows_call(self) -> bool:
        """After a cooldown, one call is let through to find out, while the others go on being refused."""
        with self._lock:
            if self.failures < self._max_failures:
                return True
            if time.monotonic() < self._retry_at:
                return False
            self._retry_at = time.monotonic() + self._cooldown_s
            return True

    def record_success(self) -> None:
        self.failures = 0

    def record_failure(self, cooldown_s: float) -> None:
        with self._lock:
            self.failures += 1
            self._cooldown_s, self._retry_at = cooldown_s, time.monotonic() + cooldown_s
