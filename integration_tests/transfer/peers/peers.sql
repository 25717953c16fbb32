-- Written by mem0ai 2.2.1, langmem 0.0.30, langgraph-checkpoint-postgres 3.3.1.
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
CREATE TABLE public.mem0 (
    id uuid NOT NULL,
    vector public.vector(16),
    payload jsonb
);
CREATE TABLE public.store (
    prefix text NOT NULL,
    key text NOT NULL,
    value jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP,
    expires_at timestamp with time zone,
    ttl_minutes integer
);
CREATE TABLE public.store_migrations (
    v integer NOT NULL
);
CREATE TABLE public.store_vectors (
    prefix text NOT NULL,
    key text NOT NULL,
    field_name text NOT NULL,
    embedding public.vector(16),
    created_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE public.vector_migrations (
    v integer NOT NULL
);
INSERT INTO public.mem0 VALUES ('ea9e8619-87d6-48d2-81f4-65504e439c3f', '[0,0,0,0,0,0,0,0,0,0,0.70710677,0,0,0,0,0.70710677]', '{"data": "Keeps bees", "hash": "bcb2eaa16e59f3a00d0ffce7d79c0a2a", "user_id": "ann", "created_at": "2027-01-02T18:18:29.686772+00:00", "updated_at": "2027-01-02T18:18:29.686772+00:00", "attributed_to": "user", "text_lemmatized": "Keeps bees"}');
INSERT INTO public.mem0 VALUES ('a76fd9c0-4ab0-4051-a8e9-1d4c20c0af02', '[0,0,0,0.57735026,0,0,0.57735026,0,0.57735026,0,0,0,0,0,0,0]', '{"cups": 3, "data": "Drinks green tea", "hash": "1ec0ffcc79c859529b0aaf86c56f2f2e", "role": "user", "user_id": "ann", "agent_id": "cafe", "created_at": "2027-01-02T18:18:29.716064+00:00", "updated_at": "2027-01-02T18:18:29.716064+00:00", "text_lemmatized": "Drinks green tea"}');
INSERT INTO public.mem0 VALUES ('7ede036b-a62e-4024-a75c-c20abaace1b9', '[0,0,0,0,0.57735026,0,0,0,0.57735026,0,0,0,0,0,0.57735026,0]', '{"data": "Lives in Oslo", "hash": "720fcf800b08a0abffbfea69e7b12084", "role": "user", "user_id": "bob", "created_at": "2027-01-02T18:18:29.737007+00:00", "updated_at": "2027-01-02T18:18:29.755651+00:00", "text_lemmatized": "Lives in Oslo"}');
INSERT INTO public.mem0 VALUES ('34d06533-a1b9-493f-a3bf-146556bb16f6', '[0,0,0.5,0,0,0,0,0,0.5,0,0.5,0,0.5,0,0,0]', '{"data": "Has a parking permit", "hash": "0b5fb0ca5252cc781dcd90d2e9eb90df", "role": "user", "user_id": "bob", "created_at": "2027-01-02T18:18:29.765029+00:00", "updated_at": "2027-01-02T18:18:29.765029+00:00", "expiration_date": "2099-12-31", "text_lemmatized": "Has a parking permit"}');
INSERT INTO public.mem0 VALUES ('3e671cb3-af0e-419b-8ef4-d7ab6061c751', '[0,0.57735026,0,0.57735026,0,0,0,0,0,0,0.57735026,0,0,0,0,0]', '{"data": "Had a trial", "hash": "13c2f7e54a3d6164dba9cdbe4f2fe622", "role": "user", "user_id": "bob", "created_at": "2027-01-02T18:18:29.779974+00:00", "updated_at": "2027-01-02T18:18:29.779974+00:00", "expiration_date": "2020-01-01", "text_lemmatized": "Had a trial"}');
INSERT INTO public.mem0 VALUES ('3f2be83a-3e9a-4580-b9ff-66d37bbe0dfc', '[0,0,0,0,0,0,0,0,0,0.70710677,0,0.70710677,0,0,0,0]', '{"data": "Answers briefly", "hash": "bb5221b4cbb0693ec99abba8c7357328", "role": "user", "agent_id": "cafe", "created_at": "2027-01-02T18:18:29.787604+00:00", "updated_at": "2027-01-02T18:18:29.787604+00:00", "text_lemmatized": "Answers briefly"}');
INSERT INTO public.store VALUES ('memories.ann', '492939d3-a3a6-44a9-8847-321d5ab69df6', '{"kind": "Memory", "content": {"content": "Keeps bees"}}', '2027-01-02 18:18:35.416157+00', '2027-01-02 18:18:35.416157+00', NULL, NULL);
INSERT INTO public.store VALUES ('memories.ann', '834d56ab-89a5-42a7-be9a-bf615e4b8bf5', '{"kind": "Preference", "content": {"topic": "seat", "choice": "aisle"}}', '2027-01-02 18:18:35.63544+00', '2027-01-02 18:18:35.63544+00', NULL, NULL);
INSERT INTO public.store VALUES ('memories.ann', '9b10397a-cf83-48f9-86e6-d326d97b6851', '{"content": "Drinks green tea"}', '2027-01-02 18:18:35.669831+00', '2027-01-02 18:18:35.669831+00', NULL, NULL);
INSERT INTO public.store VALUES ('memories.bob', 'c87a4c0c-597a-4358-9c2f-d7496b0625fe', '{"content": "Lives in Oslo"}', '2027-01-02 18:18:35.707035+00', '2027-01-02 18:18:35.707035+00', NULL, NULL);
INSERT INTO public.store_migrations VALUES (0);
INSERT INTO public.store_migrations VALUES (1);
INSERT INTO public.store_migrations VALUES (2);
INSERT INTO public.store_migrations VALUES (3);
INSERT INTO public.store_vectors VALUES ('memories.ann', '492939d3-a3a6-44a9-8847-321d5ab69df6', '$', '[0,0,0,0,0,0,0,0,0,0,0.26726124,0,0,0.5345225,0,0.80178374]', '2027-01-02 18:18:35.416157+00', '2027-01-02 18:18:35.416157+00');
INSERT INTO public.store_vectors VALUES ('memories.ann', '834d56ab-89a5-42a7-be9a-bf615e4b8bf5', '$', '[0,0,0,0.33333334,0,0,0,0,0,0,0.6666667,0.33333334,0,0.33333334,0.33333334,0.33333334]', '2027-01-02 18:18:35.63544+00', '2027-01-02 18:18:35.63544+00');
INSERT INTO public.store_vectors VALUES ('memories.ann', '9b10397a-cf83-48f9-86e6-d326d97b6851', '$', '[0,0,0,0.5,0,0,0.5,0,0.5,0,0,0,0,0.5,0,0]', '2027-01-02 18:18:35.669831+00', '2027-01-02 18:18:35.669831+00');
INSERT INTO public.store_vectors VALUES ('memories.bob', 'c87a4c0c-597a-4358-9c2f-d7496b0625fe', '$', '[0,0,0,0,0.5,0,0,0,0.5,0,0,0,0,0.5,0.5,0]', '2027-01-02 18:18:35.707035+00', '2027-01-02 18:18:35.707035+00');
INSERT INTO public.vector_migrations VALUES (0);
INSERT INTO public.vector_migrations VALUES (1);
INSERT INTO public.vector_migrations VALUES (2);
ALTER TABLE ONLY public.mem0
    ADD CONSTRAINT mem0_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.store_migrations
    ADD CONSTRAINT store_migrations_pkey PRIMARY KEY (v);
ALTER TABLE ONLY public.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (prefix, key);
ALTER TABLE ONLY public.store_vectors
    ADD CONSTRAINT store_vectors_pkey PRIMARY KEY (prefix, key, field_name);
ALTER TABLE ONLY public.vector_migrations
    ADD CONSTRAINT vector_migrations_pkey PRIMARY KEY (v);
CREATE INDEX idx_store_expires_at ON public.store USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX mem0_hnsw_idx ON public.mem0 USING hnsw (vector public.vector_cosine_ops);
CREATE INDEX mem0_text_lemmatized_idx ON public.mem0 USING gin (to_tsvector('simple'::regconfig, (payload ->> 'text_lemmatized'::text)));
CREATE INDEX store_prefix_idx ON public.store USING btree (prefix text_pattern_ops);
CREATE INDEX store_vectors_embedding_idx ON public.store_vectors USING hnsw (embedding public.vector_cosine_ops);
ALTER TABLE ONLY public.store_vectors
    ADD CONSTRAINT store_vectors_prefix_key_fkey FOREIGN KEY (prefix, key) REFERENCES public.store(prefix, key) ON DELETE CASCADE;
