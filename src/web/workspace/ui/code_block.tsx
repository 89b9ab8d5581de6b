import { useText } from "../state/app.ts";
import { CopyButton } from "./button.tsx";
import { type CodeProps, HighlightedCode } from "../../markdown/highlighted_code.tsx";

export function CodeBlock({ text, caption, language }: CodeProps) {
  const t = useText();
  return (
    <div class="code-block" dir="ltr">
      <div class="code-caption">
        <span class="clip">{caption}</span>
        <CopyButton text={text} label={t.copy} />
      </div>
      <HighlightedCode text={text} language={language} />
    </div>
  );
}
