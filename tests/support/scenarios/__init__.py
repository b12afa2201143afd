"""Ordinary and suspicious desktop activity, as simulated connection records. No program runs, and nothing is sent.

The scenarios and their labels are model-labelled. They were written without reading the detectors.
"""
