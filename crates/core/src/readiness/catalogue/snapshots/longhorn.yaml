Volume.longhorn.io:
  - expect: Ready
    status: {state: detached, robustness: unknown}
  - expect: Progressing
    status: {state: attached, robustness: degraded}
  - expect: Failed
    status: {state: detached, robustness: faulted}
