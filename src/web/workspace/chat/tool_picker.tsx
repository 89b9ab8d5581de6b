/** Calls one tool without the model. */
import { ArrowLeft } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { getErrorMessage } from "../../../lib/errors.ts";
import { findInexactNumber } from "../../../lib/json/inexact_number.ts";
import { isObject, type JsonObject } from "../../../lib/json/parse.ts";
import { createExampleArguments, listParameters } from "../../../protocol/http/example_arguments.ts";
import { useApp, useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Notice, Pending } from "../ui/feedback.tsx";
import { Form } from "../ui/form.tsx";
import { useLoaded } from "../ui/tasks.ts";
import { ToolName, useToolLabel } from "./tool_name.tsx";

/** A row of `GET /api/tools`. */
interface Tool {
  name: string;
  description: string;
  input_schema: JsonObject;
  group: string;
}

/** Extensions' tools come before the built-in file tools. */
export function useTools() {
  const { gateway } = useApp();
  const getRank = ({ group }: Tool) => group === "files" ? 1 : 0;
  return useLoaded(async () =>
    (await gateway.get<Tool[]>("/api/tools")).sort((a, b) => getRank(a) - getRank(b))
  );
}

/** What followed `/tool`. */
export interface ToolCommand {
  query?: string;
  args?: string;
  /** The composer's whole text, which stays there until the tool has been called. */
  draft?: string;
  /** Opens the picker at the tool that rejected `args`. */
  rejection?: { toolName: string; error: string };
}

interface PickerProps {
  command: ToolCommand;
  /** What was last typed for each tool, so that a refused call can be corrected. */
  typedArguments: Map<string, string>;
  /** Closes the picker, or rejects with the error to show in it. */
  onRun(call: { name: string; args: JsonObject }, title: string): Promise<void>;
  onClose(): void;
}

export function ToolPicker(props: PickerProps) {
  const t = useText();
  const tools = useTools();
  const [query, setQuery] = useState(props.command.query ?? "");
  const [selectedName, setSelectedName] = useState(props.command.rejection?.toolName);
  const selectedTool = tools.value?.find(({ name }) => name === selectedName);
  const step = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => step.current!.querySelector<HTMLElement>("input, textarea")!.focus(), [
    selectedTool?.name,
  ]);
  const matchingTools = tools.value?.filter(({ name, description }) =>
    `${name} ${description}`.toLowerCase().includes(query.trim().toLowerCase())
  );

  function selectFirstMatch(event: Event) {
    event.preventDefault();
    setSelectedName((matchingTools?.find(({ name }) => name === query.trim()) ?? matchingTools?.[0])?.name);
  }

  return (
    <Dialog title={t.runATool} isWide onClose={props.onClose}>
      <div ref={step} class="stack">
        {selectedTool
          ? <ArgumentsForm {...props} tool={selectedTool} onBack={() => setSelectedName(undefined)} />
          : (
            <>
              <form onSubmit={selectFirstMatch}>
                <input
                  type="search"
                  aria-label={t.searchTools}
                  placeholder={t.searchTools}
                  value={query}
                  onInput={(event) => setQuery(event.currentTarget.value)}
                />
              </form>
              <div class="tool-list">
                {!matchingTools && <Pending error={tools.error} onRetry={tools.reload} />}
                {matchingTools?.length === 0 && <p class="muted">{t.noTools}</p>}
                {matchingTools?.map((tool) => (
                  <button
                    type="button"
                    key={tool.name}
                    onClick={() => setSelectedName(tool.name)}
                  >
                    <ToolName name={tool.name} />
                    <small class="clip">{tool.description}</small>
                  </button>
                ))}
              </div>
            </>
          )}
      </div>
    </Dialog>
  );
}

function ArgumentsForm(
  { tool, command, typedArguments, onRun, onClose, onBack }: PickerProps & { tool: Tool; onBack(): void },
) {
  const t = useText();
  const { short } = useToolLabel(tool.name);
  const parameters = listParameters(tool.input_schema);
  const [rejection, setRejection] = useState(command.rejection);

  function parseArguments(text: string): JsonObject {
    try {
      const args = JSON.parse(text.trim() || "{}");
      if (isObject(args)) return args;
    } catch (error) {
      throw new Error(`${t.badArguments} ${getErrorMessage(error)}`);
    }
    throw new Error(t.badArguments);
  }

  async function runTool(fields: { args: string }) {
    setRejection(undefined);
    const args = parseArguments(fields.args);
    const inexactNumber = findInexactNumber(fields.args);
    if (inexactNumber) throw new Error(t.inexactNumber(inexactNumber));
    await onRun({ name: tool.name, args }, short);
  }

  return (
    <Form submitLabel={t.runTool} onSubmit={runTool} onCancel={onClose}>
      <div class="row">
        <Button kind="quiet" class="small" icon={ArrowLeft} label={t.allTools} onClick={onBack} />
        <ToolName name={tool.name} />
      </div>
      <p class="muted">{tool.description}</p>
      {parameters.length > 0 && (
        <dl class="facts">
          {parameters.map(({ name, schema, isRequired }) => (
            <div key={name}>
              <dt>
                <code>{name}</code>
              </dt>
              <dd>
                {[schema.type, isRequired ? t.required : t.optional, schema.description].flat()
                  .filter((part) => typeof part === "string").join(" · ")}
              </dd>
            </div>
          ))}
        </dl>
      )}
      <div class="field">
        <label for="tool-arguments">{t.arguments}</label>
        <textarea
          id="tool-arguments"
          name="args"
          rows={6}
          spellcheck={false}
          defaultValue={command.args ?? typedArguments.get(tool.name) ??
            JSON.stringify(createExampleArguments(tool.input_schema), null, 2)}
          onInput={(event) => typedArguments.set(tool.name, event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
              event.currentTarget.form!.requestSubmit();
            }
          }}
        />
        <small>{t.argumentsHint}</small>
      </div>
      {rejection?.toolName === tool.name && <Notice tone="danger">{rejection.error}</Notice>}
    </Form>
  );
}
