"""Devices, worker groups and tensor files."""
