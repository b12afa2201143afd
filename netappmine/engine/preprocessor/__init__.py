"""The preprocessor: it attributes and enriches connections, and stores them with their 10-second records.

`core.Preprocessor` does that for both sources. `replay` feeds it from capture files, and `live` from the helper.
"""
