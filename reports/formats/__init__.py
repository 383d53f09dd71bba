"""Renders a report as a page, JUnit, Markdown, JSON, badges or terminal text."""
