"""Checking a model's assumptions."""
