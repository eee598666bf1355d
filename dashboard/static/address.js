// The view in the address's fragment, so that it outlasts a reload and can be shared.

const parameters = () => new URLSearchParams(location.hash.slice(1));

export const recall = (name) => parameters().get(name);

/** A value of null removes its name. */
export function remember(values) {
  const kept = parameters();
  for (const [name, value] of Object.entries(values)) {
    if (value == null) kept.delete(name);
    else kept.set(name, value);
  }
  history.replaceState(null, "", `#${kept.toString().replaceAll("%3A", ":")}`);
}
