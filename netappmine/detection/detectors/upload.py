"""Detect an unusual upload: more bytes sent in an hour, or in a day, than the actor's history allows for."""

from capture.constants import SLOT_DURATION
from netappmine.attribution.identity import is_script
from netappmine.concepts.time_units import HOUR, MINUTE
from netappmine.detection.baseline import AppBaseline, UploadStats
from netappmine.detection.counters import DestinationStats, UploadVolume
from netappmine.detection.detectors.detector import SLOT_LEVEL, Detector
from netappmine.detection.events import EventTarget, TrafficEvent
from netappmine.detection.program_evidence import assess_program
from netappmine.model.applications import Program
from netappmine.model.evidence import Evidence
from netappmine.model.findings import UnusualUpload

MEGABYTE = 10**6
RECEIVED_BYTES_PER_ACK_BYTE = 20
"""Receiving this many bytes can require sending one byte of acknowledgments."""
RESTART_FACTOR = 10
"""A slot that sends over this multiple of a destination's total so far starts a new upload."""
MAX_VOLUME_TO_SLOT_RATIO = 5000
"""A slot that adds a smaller fraction of the destination's total is not part of the upload."""
MAX_TRANSFER_PAUSE = 2 * MINUTE
MIN_TRANSFER_SHARE = 0.8
"""If one transfer has this share of the day's volume, the finding describes that transfer."""

# The lowest hourly limits. The lowest daily limits are twice these.
MIN_ESTABLISHED_LIMIT = 3 * MEGABYTE
MIN_RARE_ACTOR_LIMIT = 25 * MEGABYTE
"""For an actor that is known but seldom runs, at a new destination, and for a suspect one."""
MIN_DEFAULT_LIMIT = 100 * MEGABYTE

HOURLY_FACTOR = 4
DAILY_FACTOR = 3
LARGE_UPLOAD_FACTOR = 5
"""An upload of over this multiple of the hourly limit is stronger evidence."""
MAX_PAST_DAYS = 60
MAX_VOLUMES = 500
MIN_OVERFLOW_BYTES = 100_000
"""Beyond `MAX_VOLUMES`, only a slot of this size adds a destination."""


class UploadDetector(Detector):
    min_level = SLOT_LEVEL

    def handles_target(self, target: EventTarget, program: Program) -> bool:
        return target.zone != "loopback"

    def on_connection(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, level: int) -> None:
        bytes_sent = event.bytes_sent - event.bytes_received // RECEIVED_BYTES_PER_ACK_BYTE
        if bytes_sent <= 0:
            return
        uploads = app.uploads
        totals = uploads.totals
        now = event.time
        hour = now // min(HOUR, self.day_duration)
        if hour != totals.hour:
            _start_hour(uploads, hour, now // self.day_duration)
        totals.bytes_this_hour += bytes_sent
        totals.bytes_today += bytes_sent
        volume = uploads.volumes.get(destination.name)
        if volume is None or bytes_sent > RESTART_FACTOR * volume.bytes_sent > 0:
            if volume is None and len(uploads.volumes) >= MAX_VOLUMES and bytes_sent < MIN_OVERFLOW_BYTES:
                return
            volume = UploadVolume(now, event.target.name)
            uploads.volumes[destination.name] = volume
        if bytes_sent > volume.bytes_sent // max(1, volume.connection_count):  # name the host of the large transfers
            volume.host = event.target.name
        volume.bytes_sent += bytes_sent
        if event.is_opening:
            volume.connection_count += 1
        if bytes_sent * MAX_VOLUME_TO_SLOT_RATIO >= volume.bytes_sent:
            if now - volume.last_seen > MAX_TRANSFER_PAUSE:
                volume.transfer_start = now
                volume.transfer_bytes = 0
            volume.transfer_bytes += bytes_sent
            volume.last_seen = now
            if (
                totals.bytes_today > MIN_ESTABLISHED_LIMIT
                and _may_exceed_limit(uploads)
                and self._is_checked(event, app)
            ):
                self._check_limits(event, app, destination, volume)

    def _is_checked(self, event: TrafficEvent, app: AppBaseline) -> bool:
        if not self.host.is_learning:
            return True
        return assess_program(app.actor, app.program).is_suspect or _is_script_upload_to_address(event)

    def _check_limits(
        self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats, volume: UploadVolume
    ) -> None:
        """Report `volume` if the actor is over a limit, and `volume` is its largest today."""
        uploads = app.uploads
        totals = uploads.totals
        uploads.usual_peaks = uploads.usual_peaks or self._compute_usual_peaks(uploads)
        hourly_limit, daily_limit = _compute_limits(uploads.usual_peaks, self._get_min_limit(event, app, destination))
        if totals.bytes_this_hour <= hourly_limit and totals.bytes_today <= daily_limit:
            return
        if volume.bytes_sent < max(other.bytes_sent for other in uploads.volumes.values()):
            return
        is_spread = volume.bytes_sent < totals.bytes_today / 2
        bytes_sent = totals.bytes_today if is_spread else volume.bytes_sent
        is_one_transfer = volume.transfer_bytes >= MIN_TRANSFER_SHARE * bytes_sent
        start = volume.transfer_start if is_one_transfer else volume.first_seen
        indicator = UnusualUpload(
            destination=volume.host,
            bytes_sent=volume.transfer_bytes if is_one_transfer else bytes_sent,
            duration=volume.last_seen + SLOT_DURATION - start,
            limits=(hourly_limit, daily_limit),
            is_spread=is_spread,
            usual_peaks=uploads.usual_peaks if self.host.is_established(app) else None,
            evidence=Evidence("large-upload" if bytes_sent > LARGE_UPLOAD_FACTOR * hourly_limit else "upload"),
        )
        self._report_upload(event, app, destination, start, indicator)

    def _get_min_limit(self, event: TrafficEvent, app: AppBaseline, destination: DestinationStats) -> int:
        if self.host.is_established(app) or _is_script_upload_to_address(event):
            return MIN_ESTABLISHED_LIMIT
        if assess_program(app.actor, app.program).is_suspect:
            return MIN_RARE_ACTOR_LIMIT
        if not self.host.is_new_actor(app) and destination.first_seen >= self.host.learning.end_time:
            return MIN_RARE_ACTOR_LIMIT
        return MIN_DEFAULT_LIMIT

    def _compute_usual_peaks(self, uploads: UploadStats) -> tuple[int, int]:
        """Return the highest hourly and daily totals of the normal days.

        After learning, reported days are excluded. So is yesterday, or a slowly growing upload would raise its
        own limit.
        """
        learning_end_day = self.host.learning.end_time // self.day_duration
        yesterday = uploads.totals.day - 1
        hourly_peak = 0
        daily_peak = 0
        for day, peak_hour_bytes, total_bytes in uploads.past_days:
            if day < learning_end_day or (day != yesterday and day not in uploads.reported_days):
                hourly_peak = max(hourly_peak, peak_hour_bytes)
                daily_peak = max(daily_peak, total_bytes)
        return hourly_peak, daily_peak

    def _report_upload(
        self,
        event: TrafficEvent,
        app: AppBaseline,
        destination: DestinationStats,
        start: int,
        indicator: UnusualUpload,
    ) -> None:
        """Uploads that are at most two days apart share a finding, whose indicator describes the largest day."""
        uploads = app.uploads
        totals = uploads.totals
        cause = "" if indicator.is_spread else destination.name
        finding = app.findings.get(uploads.finding_ids.get(cause, ""))
        if finding is None or start - finding.last_seen > 2 * self.day_duration:
            finding = self.aggregator.merge_or_create_finding(
                app, destination, indicator, event.time, start, connection_count=1
            )
            uploads.finding_ids[cause] = finding.id
        elif not _is_remainder(indicator, previous := finding.get_indicator(UnusualUpload)):
            is_uncounted = event.is_opening and finding.id != destination.finding_id
            self.aggregator.extend_finding(finding, event.time, added_connections=is_uncounted)
            if previous is None or indicator.bytes_sent >= previous.bytes_sent:
                self.aggregator.add_indicator(finding, indicator)
        self.aggregator.add_destinations(finding, destination.name, event.target.to_endpoint())
        uploads.reported_days |= {totals.day, totals.day - 1}  # the upload may have begun on the previous day


def _is_remainder(indicator: UnusualUpload, previous: UnusualUpload | None) -> bool:
    """Return whether `indicator` only adds the ordinary traffic that followed the transfer in `previous`."""
    return (
        previous is not None
        and indicator.weight <= previous.weight
        and indicator.duration > 2 * previous.duration
        and MIN_TRANSFER_SHARE * indicator.bytes_sent < previous.bytes_sent <= indicator.bytes_sent
    )


def _is_script_upload_to_address(event: TrafficEvent) -> bool:
    """Return whether a user's script, running unattended, sends to an internet address that has no name."""
    target = event.target
    return (
        target.host is None
        and target.is_public
        and target.is_generic_service
        and target.proto == "tcp"
        and not target.is_inbound
        and is_script(target.actor.behalf or target.actor.app)
        and "typed" not in event.program.invocation_traits
        and not assess_program(target.actor, event.program).is_installed
    )


def _start_hour(uploads: UploadStats, hour: int, day: int) -> None:
    totals = uploads.totals
    totals.peak_hour_bytes = max(totals.peak_hour_bytes, totals.bytes_this_hour)
    totals.hour = hour
    totals.bytes_this_hour = 0
    if day != totals.day:
        completed_day = (totals.day, totals.peak_hour_bytes, totals.bytes_today)
        uploads.past_days = [*uploads.past_days, completed_day][-MAX_PAST_DAYS:]
        totals.day = day
        totals.peak_hour_bytes = 0
        totals.bytes_today = 0
        uploads.volumes = {}
        uploads.usual_peaks = None


def _may_exceed_limit(uploads: UploadStats) -> bool:
    """Compare with the lowest limits that the actor can have, which is much faster than finding its own."""
    totals = uploads.totals
    hourly_limit, daily_limit = _compute_limits(uploads.usual_peaks or (0, 0), MIN_ESTABLISHED_LIMIT)
    return uploads.usual_peaks is None or totals.bytes_this_hour > hourly_limit or totals.bytes_today > daily_limit


def _compute_limits(usual_peaks: tuple[int, int], min_limit: int) -> tuple[int, int]:
    """Return the hourly and daily limits in bytes. Small peaks get a larger factor, up to a fixed size."""
    hourly_peak, daily_peak = usual_peaks
    hourly_limit = max(min_limit, HOURLY_FACTOR * hourly_peak, min(25 * MEGABYTE, 100 * hourly_peak))
    daily_limit = max(2 * min_limit, DAILY_FACTOR * daily_peak, min(40 * MEGABYTE, 25 * daily_peak))
    return hourly_limit, daily_limit
