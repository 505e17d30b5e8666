"$id": https://events.jupyter.org/jupyter_sessions/lifecycle/v1
version: "1"
title: Session lifecycle
description: Something happened to a session. An event never holds a command or an environment.
type: object
required: [at, event, reason, sessionId, runId]
additionalProperties: false
properties:
  at: { type: integer, description: Epoch milliseconds. }
  event:
    enum: [created, failed, adopted, recovered, ready, late, restarted, abandoned, exited, gave-up, superseded, closed]
  reason: { type: string, description: Why it happened. }
  sessionId: { type: string }
  runId: { type: string }
  name: { type: string }
  actionId: { type: [string, "null"] }
  cwd: { type: string }
  project: { type: string }
  exitCode: { type: [integer, "null"] }
  signal: { type: [integer, "null"] }
  endReason: { enum: [exited, stopped, timeout, lost] }
