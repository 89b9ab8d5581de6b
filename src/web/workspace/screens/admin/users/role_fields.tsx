import { ADMIN_ROLE } from "../../../../../protocol/access/policy.ts";
import { useText } from "../../../state/app.ts";
import { Checkbox, Field } from "../../../ui/form.tsx";

/** A checkbox for each of `knownRoles` and `grantedRoles`, and a text field for any other. */
export function RoleFields(
  { knownRoles, grantedRoles = [] }: { knownRoles: string[]; grantedRoles?: string[] },
) {
  const t = useText().users;
  return (
    <>
      <fieldset class="role-options">
        <legend>{t.roles}</legend>
        {[...new Set([ADMIN_ROLE, ...knownRoles, ...grantedRoles])].map((role) => (
          <Checkbox
            key={role}
            label={role === ADMIN_ROLE ? t.adminRole : role}
            name="role"
            value={role}
            defaultChecked={grantedRoles.includes(role)}
          />
        ))}
      </fieldset>
      <Field
        label={t.otherRoles}
        name="other_roles"
        hint={t.otherRolesHint}
        autoComplete="off"
        required={false}
      />
    </>
  );
}

/** The roles that the `RoleFields` of `form` select. */
export function readRoles(form: HTMLFormElement): string[] {
  const data = new FormData(form);
  const otherRoles = String(data.get("other_roles")).split(/[,，、]/).map((role) => role.trim());
  return [...data.getAll("role").map(String), ...otherRoles.filter(Boolean)];
}
