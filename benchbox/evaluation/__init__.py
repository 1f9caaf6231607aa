"""Intervals and paired tests that count both the choice of users and the seeds."""
