"""The scheduled job: from a folder of files to a forecast, on the public estimators."""
