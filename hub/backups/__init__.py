"""Backups that either database can write and either can read."""
