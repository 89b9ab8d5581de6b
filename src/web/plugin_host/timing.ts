const LOAD_TIMEOUT_MS = 30_000;

export function enforceLoadTimeout<Result>(loading: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new Error(`The module did not load in ${LOAD_TIMEOUT_MS / 1000} seconds.`)),
      LOAD_TIMEOUT_MS,
    );
    loading.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
