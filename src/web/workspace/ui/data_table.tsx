import type { ComponentChildren } from "preact";

export interface Column<Item> {
  title: string;
  /** `number` aligns the cells to the end. `wrap` lets long text take several lines. */
  kind?: "number" | "wrap";
  renderCell(item: Item): ComponentChildren;
}

/** A table that scrolls sideways when it is too wide, by keyboard too. */
export function DataTable<Item>(
  { label, columns, items }: { label: string; columns: Column<Item>[]; items: Item[] },
) {
  return (
    <div class="data-table" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>{columns.map(({ title, kind }) => <th key={title} scope="col" class={kind}>{title}</th>)}</tr>
        </thead>
        <tbody>
          {items.map((item, index) => (
            <tr key={index}>
              {columns.map(({ title, kind, renderCell }) => (
                <td key={title} class={kind}>{renderCell(item)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
