"""Readers of users' own files, behind `workflow_lib.data.load`."""
