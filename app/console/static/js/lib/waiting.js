/** Resolves after the time, or sooner at a sign that trying again is worthwhile. Rejects once `signal` aborts. */
export function rest(milliseconds, signal, wake) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const over = new AbortController();
    const end = () => {
      clearTimeout(timer);
      over.abort();
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = setTimeout(end, milliseconds);
    const events = [
      [signal, "abort"],
      [wake, "wake"],
      [window, "online"],
      [document, "visibilitychange"],
    ];
    for (const [target, name] of events) target?.addEventListener(name, end, { signal: over.signal });
  });
}

/** Leaving a page aborts its requests, which is no fault. */
export function unlessAborted(error) {
  if (error.name !== "AbortError") throw error;
}
