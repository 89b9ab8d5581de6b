import { useEffect, useMemo, useState } from "preact/hooks";

/** Longer code is not highlighted, which is repeated whenever it grows. */
const MAX_HIGHLIGHTED_LENGTH = 20_000;

export interface CodeProps {
  text: string;
  caption?: string;
  language?: string;
}

export function HighlightedCode({ text, language }: CodeProps) {
  const [highlighter, setHighlighter] = useState<typeof import("./highlight.tsx")>();
  useEffect(() => {
    if (language) import("./highlight.tsx").then(setHighlighter, () => {});
  }, [language]);
  const code = useMemo(
    () =>
      highlighter && language && text.length <= MAX_HIGHLIGHTED_LENGTH
        ? highlighter.highlightCode(text, language)
        : text,
    [highlighter, text, language],
  );
  return <pre tabIndex={0} dir="ltr"><code>{code}</code></pre>;
}
