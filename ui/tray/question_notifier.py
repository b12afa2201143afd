"""Show one notification for each question about a new program, with the answers as its buttons."""

from PySide6.QtCore import QObject

from netappmine.daemon.ipc.monitor_protocol import AnswerQuestion
from netappmine.model.questions import NewProgramQuestion, QuestionAnswer
from ui.monitor_controller import MonitorController
from ui.tray.notifications import Notification, NotificationService

MAX_NOTIFICATIONS = 3
"""Of a burst of questions. The others are shown as these are answered, and the window lists them all."""


class QuestionNotifier(QObject):
    """Ignores the setting that disables notifications, because a program is waiting."""

    def __init__(self, monitor: MonitorController, service: NotificationService) -> None:
        super().__init__(monitor)
        self._monitor = monitor
        self._service = service
        self._notifications: dict[str, Notification] = {}
        monitor.changed.connect(self._update_notifications)
        service.action_invoked.connect(self._send_answer)

    def _update_notifications(self) -> None:
        questions = {
            question.app.key: question for question in self._monitor.status.questions if not question.is_restored
        }
        for key in self._notifications.keys() - questions.keys():
            self._service.close_notification(self._notifications.pop(key))
        for key, question in questions.items():
            if key not in self._notifications and self._count_concurrent(question) < MAX_NOTIFICATIONS:
                self._notifications[key] = _build_notification(question)
                self._service.show_notification(self._notifications[key])

    def _count_concurrent(self, question: NewProgramQuestion) -> int:
        """Return the number of notified questions whose programs were still held when `question` was asked."""
        return sum(
            other.app.key in self._notifications and other.asked_at <= question.asked_at < other.held_until
            for other in self._monitor.status.questions
        )

    def _send_answer(self, notification: Notification, answer: QuestionAnswer) -> None:
        self._monitor.requested.emit(AnswerQuestion(notification.question_key, answer))


def _build_notification(question: NewProgramQuestion) -> Notification:
    # Loads the catalog and the owner table, which the tray otherwise does not need.
    from netappmine.presentation.questions import ANSWER_LABELS, format_question, format_question_evidence

    return Notification(
        title=f"Allow {question.app.name} to use the network?",
        text=" ".join([f"{format_question(question)}.", *format_question_evidence(question)]),
        is_urgent=True,
        question_key=question.app.key,
        actions=tuple(ANSWER_LABELS.items()),
    )
