export const ADMIN_PATH = "/workspace/admin";
export const getAdminPath = (page: string) => `${ADMIN_PATH}/${page}`;
