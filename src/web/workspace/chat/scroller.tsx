import { ArrowDown } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useText } from "../state/app.ts";
import { Button } from "../ui/button.tsx";

const NEAR_END_PX = 32;

/** Stays at the end as its content grows, until the user scrolls up. A change of `resetKey` scrolls to the end. */
export function Scroller({ resetKey, children }: { resetKey: unknown; children: ComponentChildren }) {
  const t = useText();
  const ref = useRef<HTMLDivElement>(null);
  const position = useRef({ isFollowing: true, top: 0 }).current;
  const [isScrolledUp, setScrolledUp] = useState(false);

  function onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = ref.current!;
    const distance = scrollHeight - clientHeight - scrollTop;
    // Content that shrinks also scrolls upwards, but leaves the view at the very end.
    if (scrollTop < position.top && distance > 1) position.isFollowing = false;
    else if (distance < NEAR_END_PX) position.isFollowing = true;
    position.top = scrollTop;
    setScrolledUp(!position.isFollowing);
  }

  function scrollToEnd() {
    position.isFollowing = true;
    ref.current!.scrollTop = ref.current!.scrollHeight;
    position.top = ref.current!.scrollTop;
  }

  useLayoutEffect(scrollToEnd, [resetKey]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => position.isFollowing && scrollToEnd());
    observer.observe(ref.current!);
    observer.observe(ref.current!.firstElementChild!);
    return () => observer.disconnect();
  }, []);

  return (
    <>
      <div ref={ref} class="scroll" role="region" aria-label={t.transcript} tabIndex={0} onScroll={onScroll}>
        <div class="transcript">{children}</div>
      </div>
      <div class="jump">
        {isScrolledUp && <Button icon={ArrowDown} label={t.jumpToLatest} onClick={scrollToEnd} />}
      </div>
    </>
  );
}
