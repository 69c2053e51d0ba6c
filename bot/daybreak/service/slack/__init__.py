"""Slash commands and buttons.

`app` takes a request from Slack, and `responder` has a worker process answer it. There `commands` reads its words with
`grammar`, limits it to what `access` allows, and calls one of the `answers`.
"""
