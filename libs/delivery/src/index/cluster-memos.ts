/** Answers that are about one cluster each, so that news of one costs the others nothing. */
export class ClusterMemos {
  readonly #byCluster = new Map<string, Map<string, unknown>>();

  get<T>(clusterUid: string, question: string, answer: () => T): T {
    const answers = this.#byCluster.get(clusterUid) ?? new Map<string, unknown>();
    if (!answers.has(question)) this.#byCluster.set(clusterUid, answers.set(question, answer()));
    return answers.get(question) as T;
  }

  forget(clusterUids: Iterable<string>): void {
    if (this.#byCluster.size > 0) for (const uid of clusterUids) this.#byCluster.delete(uid);
  }
}
