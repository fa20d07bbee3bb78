"""Backbones, aggregators and selector networks. This layer holds mathematics only."""
