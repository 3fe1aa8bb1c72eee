"""Readers of test reports. A report comes from a sandbox, so each reader takes any bytes.

A reader raises nothing but ReportTooLarge.
"""
