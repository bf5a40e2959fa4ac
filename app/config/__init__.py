"""Reads the config file into typed sections, and says what is wrong with a bad one."""
