"""Deliver the monitor's events to subscribers, to the alarm command and to the journal.

A producer only appends to a bounded queue. Each consumer has a queue and a thread of its own, so a slow one loses its
own events and delays nothing else. While there is no consumer, no event is built.
"""
