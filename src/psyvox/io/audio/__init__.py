"""Decode audio and video files."""
