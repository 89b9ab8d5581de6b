import { Wrench } from "lucide-preact";
import { useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { CodeBlock } from "../ui/code_block.tsx";
import { Logo } from "../ui/icons.tsx";

const MODEL_EXAMPLE = `model:
  provider: openai-compatible # or anthropic
  name: your-model
  base_url: https://api.example.com/v1
  api_key: $MODEL_API_KEY`;

/** An empty chat. With no model it says how to add one. */
export function Welcome({ hasModel, onPickTool }: { hasModel: boolean; onPickTool(): void }) {
  const t = useText();
  return (
    <div class="scroll">
      <div class="empty-state welcome">
        <Logo size={48} />
        <h2>{hasModel ? t.welcome : t.noModel}</h2>
        <p class="muted">{hasModel ? t.welcomeText : t.noModelText}</p>
        <Button kind={hasModel ? "plain" : "primary"} icon={Wrench} onClick={onPickTool}>{t.runATool}</Button>
        {!hasModel && (
          <section class="card stack">
            <h3>{t.addModel}</h3>
            <p class="muted">{t.addModelText}</p>
            <CodeBlock text={MODEL_EXAMPLE} caption="~/.bulkhead/config.yaml" />
          </section>
        )}
      </div>
    </div>
  );
}
