"""The unanswered questions about new programs. `RulesJob` restores them from the blocked connections."""

import threading
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from capture.process import Process
from netappmine.attribution.lineage import resolve_lineage
from netappmine.attribution.provenance import determine_provenance
from netappmine.concepts.time_units import SECOND
from netappmine.engine.firewall.matchers import ConnectionAttempt, ListMatchFunction
from netappmine.model.applications import Application
from netappmine.model.questions import NewProgramQuestion

HOLD_DURATION = 30 * SECOND
MAX_QUESTIONS = 100
"""Further new programs are blocked without a question."""


class QuestionRegistry:
    """Every method is thread-safe."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        """`on_change` may run on any thread."""
        self._on_change = on_change
        self._lock = threading.Lock()
        self._questions: dict[str, NewProgramQuestion] = {}
        self._incomplete_keys: set[str] = set()
        """The applications whose provenance is still being determined."""
        self._provenance_lock = threading.Lock()
        """Ensures that only one package query runs at a time."""

    def list_questions(self) -> tuple[NewProgramQuestion, ...]:
        """Return the questions whose evidence is complete, oldest first."""
        with self._lock:
            return tuple(question for key, question in self._questions.items() if key not in self._incomplete_keys)

    def ask_question(
        self, app: Application, process: Process, attempt: ConnectionAttempt, match_lists: ListMatchFunction, now: int
    ) -> bool:
        """Add a question about `app` unless it has one. Return whether its connections should still be held."""
        with self._lock:
            if app.key not in self._questions and len(self._questions) < MAX_QUESTIONS:
                contact = attempt.contact
                self._questions[app.key] = NewProgramQuestion(
                    app=app,
                    contact=contact,
                    ancestor_names=resolve_lineage(process).ancestor_names,
                    asked_at=now,
                    held_until=now + HOLD_DURATION,
                    list_names=tuple(match_lists(contact.host, contact.ip, attempt.cnames)),
                )
                self._incomplete_keys.add(app.key)
                threading.Thread(target=self._add_provenance, args=(app, process), daemon=True).start()
            question = self._questions.get(app.key)
            return question is not None and question.asked_at <= now < question.held_until

    def restore_questions(self, questions: Iterable[NewProgramQuestion]) -> None:
        """Add those of `questions` whose application has none."""
        with self._lock:
            for question in questions:
                if len(self._questions) < MAX_QUESTIONS:
                    self._questions.setdefault(question.app.key, question)
            self._questions = dict(sorted(self._questions.items(), key=lambda item: item[1].asked_at))
        self._on_change()

    def retain_questions(self, is_open: Callable[[NewProgramQuestion], bool]) -> None:
        with self._lock:
            self._questions = {key: question for key, question in self._questions.items() if is_open(question)}
        self._on_change()

    def _add_provenance(self, app: Application, process: Process) -> None:
        """Runs on its own thread, because it hashes the program and queries the package manager."""
        try:
            with self._provenance_lock:
                provenance = determine_provenance(process.path, process.file_signature, app.path or "", app.key)
            with self._lock:
                if question := self._questions.get(app.key):
                    self._questions[app.key] = replace(question, provenance=provenance)
        finally:
            with self._lock:
                self._incomplete_keys.discard(app.key)
            self._on_change()
