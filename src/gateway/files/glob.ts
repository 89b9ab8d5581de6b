/**
 * Glob matching in time proportional to the path's length times the pattern's. Glob libraries compile to
 * regular expressions, whose backtracking would let one pattern stall the gateway.
 */

/** An NFA state. One without `accepts` is entered by an epsilon transition. */
interface State {
  accepts?: (character: string) => boolean;
  next: State[];
}

/** `**` that is a whole segment, a character class, or any one character. */
const TOKEN = /(?<=^|[/{,])\*\*(?:\/|(?=[,}]|$))|\[[!^]?[^\]/]+\]|./gsu;

const acceptAnyCharacter = () => true;
const isSegmentCharacter = (character: string) => character !== "/";

function compileCharacterClass(token: string): State["accepts"] {
  const negated = /^\[[!^]./su.test(token.slice(0, -1));
  const ranges = [...token.slice(negated ? 2 : 1, -1).matchAll(/(.)(?:-(.))?/gsu)]
    .map(([, first, last = first]) => [first!.codePointAt(0)!, last!.codePointAt(0)!] as const);
  return (character) => {
    const code = character.codePointAt(0)!;
    return isSegmentCharacter(character) &&
      ranges.some(([first, last]) => code >= first && code <= last) !== negated;
  };
}

function appendState(tail: State, accepts?: State["accepts"]): State {
  const state = { accepts, next: [] };
  tail.next.push(state);
  return state;
}

function appendLoop(tail: State, accepts: State["accepts"]): State {
  const loop = appendState(tail);
  appendState(loop, accepts).next.push(loop);
  return appendState(loop);
}

function joinStates(tails: State[]): State {
  const end = { next: [] };
  for (const tail of tails) tail.next.push(end);
  return end;
}

function appendToken(tail: State, token: string): State {
  if (token === "**") return appendLoop(tail, acceptAnyCharacter);
  if (token === "**/") return joinStates([tail, appendToken(appendLoop(tail, acceptAnyCharacter), "/")]);
  if (token === "*") return appendLoop(tail, isSegmentCharacter);
  if (token === "?") return appendState(tail, isSegmentCharacter);
  if (token.startsWith("[") && token.endsWith("]")) return appendState(tail, compileCharacterClass(token));
  return appendState(tail, (character) => character === token);
}

/** Adds the states that are reachable from `from` without consuming a character. */
function addEpsilonClosure(from: Set<State>): Set<State> {
  for (const { next } of from) for (const state of next) if (!state.accepts) from.add(state);
  return from;
}

/** Supports `*`, `?`, `**`, `[a-z]`, `[!a-z]` and `{a,b}`. Returns `null` if a brace is left open. */
export function compileGlob(pattern: string): ((path: string) => boolean) | null {
  const start: State = { next: [] };
  const braces: { fork: State; choices: State[] }[] = [];
  let tail = start;
  for (const [token] of pattern.matchAll(TOKEN)) {
    const brace = braces.at(-1);
    if (token === "{") braces.push({ fork: tail, choices: [] });
    else if (brace && token === ",") {
      brace.choices.push(tail);
      tail = brace.fork;
    } else if (brace && token === "}") tail = joinStates([...braces.pop()!.choices, tail]);
    else tail = appendToken(tail, token);
  }
  if (braces.length > 0) return null;

  return (path) => {
    let activeStates = addEpsilonClosure(new Set([start]));
    for (const character of path) {
      const nextStates = new Set<State>();
      for (const { next } of activeStates) {
        for (const state of next) if (state.accepts?.(character)) nextStates.add(state);
      }
      if (nextStates.size === 0) return false;
      activeStates = addEpsilonClosure(nextStates);
    }
    return activeStates.has(tail);
  };
}
