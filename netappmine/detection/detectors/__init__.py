"""The detectors. Each module reports one kind of finding, or a few closely related kinds."""

from netappmine.detection.detectors.application import NewApplicationDetector
from netappmine.detection.detectors.burst import BurstDetector
from netappmine.detection.detectors.destination import NewDestinationDetector
from netappmine.detection.detectors.detector import Detector
from netappmine.detection.detectors.dns_anomalies import DnsAnomalyDetector
from netappmine.detection.detectors.following import FollowingDetector
from netappmine.detection.detectors.inbound import NewInboundDetector
from netappmine.detection.detectors.listener import NewListenerDetector
from netappmine.detection.detectors.lock_violation import LockViolationDetector
from netappmine.detection.detectors.periodicity import PeriodicityDetector
from netappmine.detection.detectors.replaced_program import ReplacedProgramDetector
from netappmine.detection.detectors.stopped_routine import StoppedRoutineDetector
from netappmine.detection.detectors.suspect_program import SuspectProgramDetector
from netappmine.detection.detectors.sweep import SweepDetector
from netappmine.detection.detectors.threat import ListedThreatDetector
from netappmine.detection.detectors.unusual_hours import UnusualHoursDetector
from netappmine.detection.detectors.upload import UploadDetector

DETECTOR_TYPES: tuple[type[Detector], ...] = (
    NewApplicationDetector,
    SuspectProgramDetector,
    ReplacedProgramDetector,
    ListedThreatDetector,
    DnsAnomalyDetector,
    NewListenerDetector,
    LockViolationDetector,
    SweepDetector,
    NewDestinationDetector,
    NewInboundDetector,
    PeriodicityDetector,
    BurstDetector,
    UploadDetector,
    UnusualHoursDetector,
    StoppedRoutineDetector,
    FollowingDetector,
)
"""In calling order. A detector can add to a finding that an earlier one created for the same event."""
