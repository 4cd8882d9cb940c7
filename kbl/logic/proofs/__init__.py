"""Proof reconstruction for answers, and failure analysis for goals without one."""
