import queue

from tests.ui.helpers import wait_for_ui
from ui.background_reader import BackgroundReader


def test_reader_delivers_an_earlier_source_after_a_later_one_starts(qapp):
    reader = BackgroundReader(qapp)
    messages = []
    earlier_source = queue.SimpleQueue()
    reader.received.connect(messages.append)
    reader.start(lambda: [earlier_source.get()])
    reader.start(lambda: ["later"])
    earlier_source.put("earlier")
    wait_for_ui(lambda: sorted(messages) == ["earlier", "later"])
