export function eventsOf(source: number, window: number): Iterable<string>;
