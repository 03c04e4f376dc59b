const FISH = ['cod', 'herring', 'mackerel', 'pollock', 'sprat'];

/** The keys of one source's events in one window. Like a log, it gives the same ones when it is read again. */
export function* eventsOf(source, window) {
  for (let offset = 0; offset < 1000 + 10 * source; offset++)
    yield FISH[(offset * offset + offset * window + source) % FISH.length];
}
