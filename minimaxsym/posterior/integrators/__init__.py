"""Strategies that turn a posterior model into weighted nodes; `posterior.choice` selects one."""
