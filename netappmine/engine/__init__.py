"""The pipeline from connections to findings, and the API to a stored history.

Each subpackage has one job and one API class; `api.EngineApi` holds them. The engine receives timestamps and never
reads a clock, so a replay gives the same results as the live run.
"""
