import { useEffect, useRef, useState } from "preact/hooks";

/** The largest length that a formula may set, in em and in pt. */
const MAX_SIZE: [number, number] = [20, 200];

/** TeX as MathML. The source is shown until the renderer has loaded, and if it is invalid. */
export function Formula({ source, isDisplay }: { source: string; isDisplay: boolean }) {
  const target = useRef<HTMLSpanElement>(null);
  const [renderedSource, setRenderedSource] = useState<string>();
  useEffect(() => {
    import("temml").then(({ default: temml }) => {
      temml.render(source, target.current!, {
        displayMode: isDisplay,
        throwOnError: true,
        maxSize: MAX_SIZE,
      });
      // `\label` sets an id, which could shadow one of the page's.
      for (const element of target.current!.querySelectorAll("[id]")) element.removeAttribute("id");
      setRenderedSource(source);
    }).catch(() => {});
  }, [source, isDisplay]);
  const isRendered = renderedSource === source;
  return (
    <span class={isDisplay ? "formula display" : "formula"} dir="ltr" tabIndex={isDisplay ? 0 : undefined}>
      <span ref={target} hidden={!isRendered} />
      {!isRendered && <code>{source.trim()}</code>}
    </span>
  );
}
