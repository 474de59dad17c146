"""Protocols between clients and a server. All assume one reward function for all agents."""
