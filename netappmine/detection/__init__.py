"""Learn what is normal for each application, and report what departs from it. There is no I/O and no clock.

`DetectionEngine` takes events in time order. It updates the baseline, which is plain data, and passes each event
to the detectors. They report indicators to the `FindingAggregator`, which keeps one finding for each cause.

`verdict_matching` decides which verdict applies to a finding.
"""
